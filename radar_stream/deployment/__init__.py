"""Sets up the systemd service and the udev rules. See docs/deployment.md."""
