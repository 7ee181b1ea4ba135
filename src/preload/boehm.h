/* The collections of the Boehm-Demers-Weiser collector, from version 7.6 on. */
#ifndef TL_PRELOAD_BOEHM_H
#define TL_PRELOAD_BOEHM_H

/* Starts to watch the collector, if the module that has this address is the first to be one. */
void tl_boehm_notice_module(const void *address);

#endif
