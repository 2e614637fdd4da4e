"""An owner's memory and skills, for agents."""
