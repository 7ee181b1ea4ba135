// A plugin whose constructor waits for a thread, while dlopen() holds the loader's lock.
#include <shared_mutex>
#include <stdexcept>
#include <thread>

static bool start_worker()
{
    bool has_caught = false;
    std::thread([&] {
        std::shared_mutex mutex;
        std::shared_lock<std::shared_mutex> lock(mutex);
        try {
            throw std::runtime_error("on the worker");
        } catch (const std::exception &) {
            has_caught = true;
        }
    }).join();
    return has_caught;
}

static const bool has_started = start_worker();

int main()
{
    return !has_started;
}
