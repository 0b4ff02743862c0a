import io.github.bucket4j.Bucket;
import io.github.bucket4j.BucketConfiguration;
import io.github.bucket4j.redis.lettuce.Bucket4jLettuce;
import io.lettuce.core.ScriptOutputType;
import io.lettuce.core.api.sync.BaseRedisCommands;
import io.lettuce.core.cluster.RedisClusterClient;
import io.lettuce.core.cluster.api.sync.RedisClusterCommands;
import io.lettuce.core.codec.StringCodec;
import io.lettuce.core.output.ArrayOutput;
import io.lettuce.core.protocol.CommandArgs;
import io.lettuce.core.protocol.ProtocolKeyword;
import java.time.Duration;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.redisson.Redisson;
import org.redisson.api.RateType;
import org.redisson.config.Config;
import redis.clients.jedis.CommandArguments;
import redis.clients.jedis.HostAndPort;
import redis.clients.jedis.RedisClient;
import redis.clients.jedis.UnifiedJedis;

/** For each library, prints how many of five calls on each of eight keys pass a limit of three. */
public class Libraries {
  static void report(String name, Predicate<String> allows) {
    System.out.println(name + " " + IntStream.range(0, 40).filter(i -> allows.test(name + i % 8)).count());
  }

  static boolean isAllowed(Object reply) {
    return ((List<?>) reply).get(0).equals(1L);
  }

  public static void main(String[] args) throws Exception {
    boolean isCluster = args[0].equals("cluster");
    HostAndPort address = new HostAndPort("127.0.0.1", Integer.parseInt(args[1]));
    String url = "redis://" + address;

    UnifiedJedis jedis =
        isCluster ? redis.clients.jedis.RedisClusterClient.create(address) : RedisClient.create(address);
    report("Jedis", key -> isAllowed(
        jedis.executeCommand(new CommandArguments(() -> "RL.LOG".getBytes()).key(key).add(3).add("1h"))));

    var single = io.lettuce.core.RedisClient.create(url);
    var cluster = RedisClusterClient.create(url);
    BaseRedisCommands<String, String> lettuce = isCluster ? cluster.connect().sync() : single.connect().sync();
    ProtocolKeyword log = () -> "RL.LOG".getBytes();
    report("Lettuce", key -> isAllowed(lettuce.dispatch(
        log, new ArrayOutput<>(StringCodec.UTF8), new CommandArgs<>(StringCodec.UTF8).addKey(key).add(3).add("1h"))));

    String library = java.nio.file.Files.readString(java.nio.file.Path.of("testdata/limiter.lua"));
    jedis.functionLoadReplace(library);
    report("JedisFunction", key -> isAllowed(jedis.fcall("sliding_log", List.of(key), List.of("3", "3600"))));

    RedisClusterCommands<String, String> functions = isCluster ? cluster.connect().sync() : single.connect().sync();
    functions.functionLoad(library, true);
    report("LettuceFunction", key -> isAllowed(
        functions.fcall("sliding_log", ScriptOutputType.MULTI, new String[] {key}, "3", "3600")));

    var buckets = (isCluster ? Bucket4jLettuce.casBasedBuilder(cluster) : Bucket4jLettuce.casBasedBuilder(single)).build();
    var three = BucketConfiguration.builder().addLimit(limit -> limit.capacity(3).refillGreedy(1, Duration.ofHours(1))).build();
    report("Bucket4j", key -> {
      Bucket bucket = buckets.getProxy(key.getBytes(), () -> three);
      return bucket.tryConsume(1);
    });

    Config config = new Config();
    if (isCluster) {
      config.useClusterServers().addNodeAddress(url);
    } else {
      config.useSingleServer().setAddress(url);
    }
    var redisson = Redisson.create(config);
    report("Redisson", key -> {
      var limiter = redisson.getRateLimiter(key);
      limiter.trySetRate(RateType.OVERALL, 3, Duration.ofHours(1));
      return limiter.tryAcquire();
    });
    System.exit(0);
  }
}
