from programs import assert_same

__all__ = ["assert_same"]
