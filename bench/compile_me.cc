// Work for a C++ compiler: heavy headers, and containers of many types.
#include <algorithm>
#include <map>
#include <regex>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

template <int N> struct key {
    std::string text;
    bool operator<(const key &other) const
    {
        return text < other.text;
    }
};

template <int N> std::size_t exercise(const std::string &text)
{
    std::vector<key<N>> keys{{text}, {text + "x"}};
    std::stable_sort(keys.begin(), keys.end());
    std::map<key<N>, std::unordered_map<int, key<N>>> table;
    for (const auto &each : keys)
        table[each][N] = each;
    return table.size();
}

template <int... N>
std::size_t exercise_all(const std::string &text, std::integer_sequence<int, N...>)
{
    return (exercise<N>(text) + ...);
}

std::size_t work(const std::string &text)
{
    return std::regex_search(text, std::regex("[a-z]+\\d")) +
           exercise_all(text, std::make_integer_sequence<int, 4>());
}
