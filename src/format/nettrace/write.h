/* Writes a version 4 trace, with compressed headers, into memory. */
#ifndef TL_FORMAT_NETTRACE_WRITE_H
#define TL_FORMAT_NETTRACE_WRITE_H

#include "base/bytes.h"
#include "model/output.h"

struct tl_nettrace_writer;

/* Starts a trace, or returns NULL. Finished blocks are appended to `out`, which the caller may
 * empty between calls; `out->failed` reports any lack of memory. After this call the writer keeps
 * off malloc's heap.
 *
 * `info->processes` is borrowed until the writer is closed, and each flush writes what has changed
 * in it. Without a table, all events are of the one process that `info->pid` names. */
struct tl_nettrace_writer *tl_nettrace_writer_open(const struct tl_trace_info *info,
                                                   struct tl_bytes *out);

void tl_nettrace_writer_close(struct tl_nettrace_writer *writer);

/* These four follow the rules of struct tl_output. */
void tl_nettrace_write_events(struct tl_nettrace_writer *writer, const struct tapline_event *events,
                              size_t count, bool is_sorted);
void tl_nettrace_write_run(struct tl_nettrace_writer *writer, struct tl_record_run *run);
void tl_nettrace_write_loss(struct tl_nettrace_writer *writer, const struct tapline_event *loss);
void tl_nettrace_write_flush(struct tl_nettrace_writer *writer, uint64_t time_ns,
                             const struct tl_trace_info *info);

/* Returns false, having written nothing, if they have to be spelled out. */
bool tl_nettrace_write_repeats(struct tl_nettrace_writer *writer, const struct tl_repeats *repeats);

#endif
