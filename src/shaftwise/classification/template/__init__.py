"""The default method: a nearest-template classifier. docs/default-method.md has its equations."""
