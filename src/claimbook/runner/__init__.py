"""Scheduling checks, running each in an isolated process, and tracking their inputs."""
