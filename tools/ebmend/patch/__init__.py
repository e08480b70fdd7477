"""Patches as bytes, applied in memory with the result that EasyBuild and GNU patch give.

Nothing here knows of disks, recipes or archives.
"""
