/* Puts the exported symbols in the writable segment, for tl_export_withdraw(). */
SECTIONS { .dynsym : { *(.dynsym) } } INSERT AFTER .data;
