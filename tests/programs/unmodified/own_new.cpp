// A plugin that replaces operator new, and aborts if it is given a block from any other.
#include <cstdlib>
#include <search.h>
#include <string>

static const long MARK = 0x6d61726b;

void *operator new(size_t size)
{
    long *block = static_cast<long *>(calloc(1, size + 2 * sizeof(long)));
    block[1] = MARK;
    return block + 2;
}

void operator delete(void *pointer) noexcept
{
    long *block = static_cast<long *>(pointer) - 2;
    if (block[1] != MARK)
        abort();
    free(block);
}

// Optimized, this jumps to operator delete, which then seems to have been called from libc.
static __attribute__((optimize("O2"))) void release(void *block)
{
    operator delete(block);
}

int main()
{
    std::string text;
    text.resize(1000); // within the C++ library
    delete[] new char[text.size()];
    void *tree = nullptr;
    tsearch(operator new(1), &tree, [](const void *, const void *) { return 0; });
    tdestroy(tree, release);
}
