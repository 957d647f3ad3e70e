"""The commands, one module for each subject.

A command imports the service or torch only once it needs them, so that every other starts quickly on a base install.
"""
