// A few seconds of everyday JavaScript: compiled code, the runtime's own, regular expressions and the collector.
"use strict";
const crypto = require("crypto");
const zlib = require("zlib");

const ROUNDS = 40;
const ORDERS = 10000;

function makeOrders(round) {
    return Array.from({ length: ORDERS }, (_, id) => ({
        id,
        customer: `customer-${(id * 7919 + round) % 1000}`,
        prices: [id % 97, id % 89, id % 83],
    }));
}

function totals(orders) {
    const byCustomer = new Map();
    for (const { customer, prices } of orders) {
        const key = customer.replace(/^\w+-(\d+)$/, "$1");
        byCustomer.set(key, (byCustomer.get(key) || 0) + prices.reduce((sum, price) => sum + price));
    }
    return [...byCustomer].sort((a, b) => b[1] - a[1]);
}

function waysToPay(amount, coins) {
    if (amount <= 0 || coins.length === 0) return amount === 0 ? 1 : 0;
    return waysToPay(amount - coins[0], coins) + waysToPay(amount, coins.slice(1));
}

for (let round = 0; round < ROUNDS; round++) {
    const text = JSON.stringify(makeOrders(round));
    totals(JSON.parse(text));
    waysToPay(300, [100, 50, 20, 10, 5]);
    crypto.createHash("sha256").update(zlib.deflateSync(text)).digest();
}
