"""From a candidate result, through the checks, to a receipt."""
