"""Runs work on threads or on a cluster, and reports its progress."""
