"""What every route shares: reading bodies, errors and browser protections."""
