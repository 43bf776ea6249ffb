"""The cost model: what work costs, and so which route a job takes."""
