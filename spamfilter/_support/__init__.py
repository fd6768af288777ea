"""Helpers that know nothing about mail or models."""
