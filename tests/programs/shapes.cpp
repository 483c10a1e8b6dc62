// C++ whose inlined calls are many and deep: templates, lambdas, and functions that are local to this file.
#include <unistd.h>

namespace geometry
{
namespace
{
class Square
{
  public:
    explicit Square(int length) : side(length)
    {
    }
    __attribute__((always_inline)) int area() const
    {
        return side * side;
    }

  private:
    volatile int side;
};
} // namespace

template <int Depth, typename Action> __attribute__((always_inline)) inline int repeat(Action action, int value)
{
    if constexpr (Depth == 0)
        return action(value);
    else
        return repeat<Depth - 1>(action, getpid() + value) + action(value);
}

int twice(int value)
{
    return 2 * value + getpid();
}

__attribute__((noinline)) int measure(int side)
{
    return repeat<6>([side](int extra) { return Square{side + extra}.area() + twice(extra); }, side);
}
} // namespace geometry

int main(int argc, char **)
{
    return geometry::measure(argc);
}
