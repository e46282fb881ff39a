"""DDG-DA: learns which past periods resemble the coming one."""
