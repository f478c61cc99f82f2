"""End-to-end tests: `launch` prepares the clusters, `runner` plays the scenarios on them."""
