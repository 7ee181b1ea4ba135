/* Tapline, through calls generated from a manifest. */
#include "bench.h"

#define fire_integers bench_fire_Integers
#define fire_text bench_fire_Text

#include "loops.h"
