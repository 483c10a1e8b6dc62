// A few seconds of work for a C++ compiler: the standard library's templates, parsed, instantiated and optimised.
#include <algorithm>
#include <map>
#include <regex>
#include <sstream>
#include <string>
#include <vector>

std::string commonest_words(const std::string &text)
{
    const std::regex word("[a-z]+");
    std::map<std::string, int> counts;
    for (std::sregex_iterator match(text.begin(), text.end(), word), end; match != end; ++match)
        counts[match->str()]++;

    std::vector<std::pair<std::string, int>> ranking(counts.begin(), counts.end());
    std::stable_sort(ranking.begin(), ranking.end(), [](const auto &a, const auto &b) { return a.second > b.second; });

    std::ostringstream out;
    for (const auto &entry : ranking)
        out << entry.first << ' ' << entry.second << '\n';
    return out.str();
}
