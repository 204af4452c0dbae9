"""The one training loop, which knows neither task."""
