"""On the PYTHONPATH of tests that use Google's clients: no process may look for credentials.

Beam's search ends at the cloud's metadata address, even with an emulator and `--no_auth`.
"""

from apache_beam.internal.gcp import auth

auth.get_service_credentials = lambda pipeline_options: None
