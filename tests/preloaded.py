"""What `forks` loads once."""

import rulstream.bridge.running
import rulstream.cli.serve
import rulstream.serving.server  # noqa: F401
from rulstream.serving.precompile import precompile

precompile()
