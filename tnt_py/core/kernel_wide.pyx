include "kernel/kernel.pxi"
