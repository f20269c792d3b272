"""Many runs from one file: the plan, the processes that run it, and the summary."""
