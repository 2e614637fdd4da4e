"""What the job commands share."""
