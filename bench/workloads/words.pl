# Hashes, regular expressions and a sort with a callback.
my %count;
for my $n (1 .. 40000) {
    my $line = sprintf("word%x and %.2f", $n * 7919 % 5003, $n / 7);
    $count{$1}++ if $line =~ /^(\w+) and \d+\.\d+$/;
}
my @order = sort { $count{$b} <=> $count{$a} or $a cmp $b } keys %count;
print "$order[0]\n";
