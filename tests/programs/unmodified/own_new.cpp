// A plugin that replaces operator new, and aborts if it is given a block from any other.
#include <cstdlib>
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

int main()
{
    std::string text;
    text.resize(1000); // within the C++ library
    delete[] new char[text.size()];
}
