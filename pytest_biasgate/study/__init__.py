"""The paper's contrasts, grid and activation maps. They inform, and never gate."""
