/* The layouts of the .NET runtime's own events, which its traces do not carry. */
#ifndef TL_READER_DOTNET_LAYOUTS_H
#define TL_READER_DOTNET_LAYOUTS_H

#include "model/layouts.h"

/* Layouts that ask `first`, which must outlive them, and then the built-in tables. */
struct tl_layouts tl_layouts_with_dotnet(const struct tl_layouts *first);

#endif
