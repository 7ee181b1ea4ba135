#include <tapline/dotnet_runtime.h>

int main(void)
{
    FireEtwGCEnd_V1(3, 1, 0);
    return 0;
}
