"""The checks that a candidate result must pass."""
