"""The APIs that clients speak. Each decodes into the one request type and encodes the one stream of events."""
