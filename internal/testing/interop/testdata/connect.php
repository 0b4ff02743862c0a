<?php
$client = new Redis();
$client->connect("127.0.0.1", (int) $argv[1]);
echo implode(",", $client->rawCommand("RL.TOKEN", "k", 10, 1));
