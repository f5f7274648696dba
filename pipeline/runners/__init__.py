"""Running the job: on this machine, or on a cluster."""
