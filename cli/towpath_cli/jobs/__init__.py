"""Code that the job commands share: building a job, finding it, following it and answering it."""
