"""One function a command. Each imports only what its own work needs."""
