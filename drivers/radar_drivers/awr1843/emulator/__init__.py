"""An emulated AWR1843 that runs TI's out-of-box demo, and is as unforgiving as the real one."""
