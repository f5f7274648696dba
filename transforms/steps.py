"""What the private DoFns share: a process that is set up for the job."""

import apache_beam as beam

from clipshard.media.worker import pool

from .job import Job


class JobStep(beam.DoFn):
    def __init__(self, job: Job) -> None:
        self.job = job

    def setup(self) -> None:
        self.job.connect()


class DecodingStep(JobStep):
    """Keeps this process's decoders running from one bundle to the next."""

    def setup(self) -> None:
        super().setup()
        pool.hold()

    def teardown(self) -> None:
        pool.release()
