"""The methods that ACDL is compared with, a file for each paper."""
