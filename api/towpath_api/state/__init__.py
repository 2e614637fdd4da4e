"""The pure decisions that take a job from one revision to the next. Nothing here reads a clock or a host."""
