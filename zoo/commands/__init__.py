"""One module for each command of ``zoo``.

A module's docstring is the command's help. ``define(parser)`` adds its arguments, and ``run(args)`` does the work.
Only ``run`` imports torch, so that ``--help`` is instant.
"""
