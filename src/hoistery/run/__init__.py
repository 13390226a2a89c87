"""Native execution: building programs and comparing what they compute."""
