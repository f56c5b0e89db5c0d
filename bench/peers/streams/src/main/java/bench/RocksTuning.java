package bench;

import java.util.Map;
import org.apache.kafka.streams.state.RocksDBConfigSetter;
import org.rocksdb.BlockBasedTableConfig;
import org.rocksdb.Cache;
import org.rocksdb.LRUCache;
import org.rocksdb.Options;

/** Sizes each store's block cache from the memory given, and spares misses a memtable search. */
public final class RocksTuning implements RocksDBConfigSetter {
  private Cache blocks;

  @Override
  public void setConfig(String store, Options options, Map<String, Object> config) {
    blocks = new LRUCache(Runtime.getRuntime().maxMemory() / 8);
    var table = (BlockBasedTableConfig) options.tableFormatConfig();
    options.setTableFormatConfig(table.setBlockCache(blocks));
    options.setMemtablePrefixBloomSizeRatio(0.05);
    options.setMemtableWholeKeyFiltering(true);
  }

  @Override
  public void close(String store, Options options) {
    blocks.close();
  }
}
