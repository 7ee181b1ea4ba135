// Built as a program and as a plugin. Returns 0 if every exception arrived where it should.
#include <new>
#include <stdexcept>

namespace shop
{
struct Tagged {
    long tag = 1;
    virtual ~Tagged() = default;
};

struct OutOfStock : Tagged, virtual std::runtime_error {
    OutOfStock() : std::runtime_error("no more crème")
    {
    }
};

int whats;

struct Lazy : std::exception {
    const char *what() const noexcept override
    {
        return ++whats ? "lazy" : "";
    }
};

template <typename Error> void fail(const Error &error)
{
    throw error;
}

void pass_on()
{
    try {
        fail(7);
    } catch (...) {
        throw;
    }
}

// 200 MB.
void make_many()
{
    for (int i = 0; i < 200000; i++)
        delete[] new char[1000];
}
} // namespace shop

template <typename Error, typename Action> static int missed(Action action)
{
    try {
        action();
    } catch (const Error &) {
        return 0;
    }
    return 1;
}

int main()
{
    volatile size_t too_much = size_t(1) << 62;
    int misses = missed<std::logic_error>([] { shop::fail(std::invalid_argument("bad id")); }) +
                 missed<std::exception>([] { shop::fail(shop::OutOfStock()); }) +
                 missed<shop::Lazy>([] { shop::fail(shop::Lazy()); }) + missed<int>(shop::pass_on) +
                 missed<std::bad_alloc>([&] { operator delete(operator new(too_much)); });
    shop::make_many();
    return misses + shop::whats;
}
