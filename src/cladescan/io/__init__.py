"""One file per format, to and from core types."""
