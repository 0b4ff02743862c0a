<?php
// Usage: php libraries.php POLICY|semaphore PORT

use Symfony\Component\Cache\Adapter\RedisAdapter;
use Symfony\Component\Lock\LockFactory;
use Symfony\Component\Lock\Store\RedisStore as LockStore;
use Symfony\Component\RateLimiter\RateLimiterFactory;
use Symfony\Component\RateLimiter\Storage\CacheStorage;
use Symfony\Component\Semaphore\SemaphoreFactory;
use Symfony\Component\Semaphore\Store\RedisStore as SemaphoreStore;

foreach (["Cache", "Lock", "RateLimiter", "Semaphore"] as $component) {
    require "Symfony/Component/$component/autoload.php";
}

function show(bool $outcome): void
{
    echo $outcome ? "yes " : "no ";
}

$redis = new Redis();
$redis->connect("127.0.0.1", (int) $argv[2]);

if ($argv[1] === "semaphore") {
    $factory = new SemaphoreFactory(new SemaphoreStore($redis));
    $holders = array_map(fn (int $weight) => $factory->createSemaphore("jobs", 3, $weight), [2, 1, 1]);
    foreach ($holders as $holder) {
        show($holder->acquire());
    }
    $holders[0]->refresh();
    $holders[0]->release();
    show($holders[2]->acquire());
    exit;
}

$period = $argv[1] === "token_bucket" ? ["rate" => ["interval" => "1 day"]] : ["interval" => "1 day"];
$storage = new CacheStorage(new RedisAdapter($redis));
$factory = new RateLimiterFactory(["id" => "api", "policy" => $argv[1], "limit" => 5] + $period, $storage, new LockFactory(new LockStore($redis)));
foreach ([2, 2, 2, 1, 1] as $cost) {
    show($factory->create("user")->consume($cost)->isAccepted());
}
$factory->create("user")->reset();
show($factory->create("user")->consume()->isAccepted());
