#!/usr/bin/env php
<?php
// Writes through Predis.
require 'Predis/Autoloader.php';
Predis\Autoloader::register();

function report(string $word, string $detail): void
{
    printf("%s %d %s\n", $word, microtime(true) * 1000, $detail);
}

echo 'version ', Predis\Client::VERSION, "\n";
// Predis 1.1 drops a monitor's password from plain parameters, but takes a ready connection as it is.
$monitors = array_map(function (string $addr) {
    [$host, $port] = explode(':', $addr);
    $password = getenv('MONITOR_PASSWORD') ?: null;
    return (new Predis\Connection\Factory())->create(compact('host', 'port', 'password'));
}, explode(',', getenv('MONITORS')));
$client = new Predis\Client($monitors, [
    'replication' => 'sentinel',
    'service' => getenv('GROUP'),
    'parameters' => ['password' => getenv('NODE_PASSWORD') ?: null],
]);

for ($value = 0; ; $value++) {
    try {
        $client->sadd(getenv('CLIENT'), [$value]);
        report('ack', $value);
    } catch (Predis\PredisException $error) {
        report('error', $error->getMessage());
    }
    usleep(getenv('INTERVAL_MS') * 1000);
}
