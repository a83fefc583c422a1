"""How agents are called: as crowds over columns of traits, or one by one."""
