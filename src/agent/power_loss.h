/* Finds what a crash of the machine has cost the agent's folder. Nothing there is synced, so the
 * stored state may have reached the disk while the last writes to traces had not. */
#ifndef TL_AGENT_POWER_LOSS_H
#define TL_AGENT_POWER_LOSS_H

#include "agent/folder.h"

/* Returns the time up to which the traces really reach, in UTC. That is the state's `recorded_ns`,
 * unless the machine has booted since and one of the last traces ends too soon. */
uint64_t tl_power_loss_find_end(const struct tl_folder *folder);

#endif
