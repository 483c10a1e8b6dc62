-- Tables, patterns and a sort with a callback.
local count, order = {}, {}
for n = 1, 50000 do
    local word = string.format("word%x and %.2f", n * 7919 % 5003, n / 7):match("^(%w+) and %d+%.%d+$")
    if not count[word] then order[#order + 1] = word end
    count[word] = (count[word] or 0) + 1
end
table.sort(order, function(a, b) return count[a] > count[b] or count[a] == count[b] and a < b end)
print(order[1])
