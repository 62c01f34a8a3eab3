"""The default method, which keeps the paper's response family and its Dirichlet solve."""
