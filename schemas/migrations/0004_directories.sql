-- Shops, warehouses and the code dictionary. Their keys have the collation of the orders' columns, so that they join.

CREATE TABLE IF NOT EXISTS `${prefix}shop` (
  `shop_no` VARCHAR(128) NOT NULL COMMENT '店铺编号，商家可修改',
  `shop_id` BIGINT COMMENT '店铺主键',
  `shop_name` VARCHAR(255) COMMENT '店铺名称',
  `platform_id` BIGINT COMMENT '平台（代码）',
  `sub_platform_id` BIGINT COMMENT '子平台，含义因平台而异',
  `group_id` VARCHAR(255) COMMENT '店铺分组（据字段名推断）',
  `province_name` VARCHAR(255) COMMENT '省份',
  `city_name` VARCHAR(255) COMMENT '城市',
  `district_name` VARCHAR(255) COMMENT '区县',
  `auth_state` INT COMMENT '平台授权状态（代码）',
  `expire_time` DATETIME COMMENT '授权到期时间（据字段名推断）',
  `is_disabled` INT COMMENT '是否停用（代码）',
  `remark` MEDIUMTEXT COMMENT '备注',
  `prop1` VARCHAR(255) COMMENT '自定义属性 1',
  `prop2` VARCHAR(255) COMMENT '自定义属性 2',
  `modified` DATETIME COMMENT 'ERP 最后修改时间',
  `created` DATETIME COMMENT 'ERP 创建时间',
  `is_placeholder` TINYINT NOT NULL DEFAULT 0 COMMENT '1 为占位行：单据用到了此编号，而 ERP 的列表中还没有读到',
  `last_seen_at` DATETIME(6) COMMENT '最近一次在 ERP 中读到本行的时间；占位行为 NULL',
  PRIMARY KEY (`shop_no`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 店铺';

CREATE TABLE IF NOT EXISTS `${prefix}warehouse` (
  `warehouse_no` VARCHAR(128) NOT NULL COMMENT '仓库编号，商家可修改',
  `warehouse_id` BIGINT COMMENT '仓库主键',
  `name` VARCHAR(255) COMMENT '仓库名称',
  `warehouse_type` INT COMMENT '仓库类型（代码）',
  `type` INT COMMENT '部分版本对 warehouse_type 的叫法',
  `sub_type` INT COMMENT '子类型（代码）',
  `ext_warehouse_no` VARCHAR(255) COMMENT '外部仓储系统中的编号',
  `province` VARCHAR(255) COMMENT '省份',
  `city` VARCHAR(255) COMMENT '城市',
  `district` VARCHAR(255) COMMENT '区县',
  `shop_id` BIGINT COMMENT '作为门店时所属的店铺主键',
  `is_defect` INT COMMENT '1 为残次品仓',
  `is_outer_stock` INT COMMENT '1 为库存数来自外部',
  `is_outer_goods` INT COMMENT '1 为代销货品仓',
  `is_disabled` INT COMMENT '是否停用（代码）',
  `remark` MEDIUMTEXT COMMENT '备注',
  `prop1` VARCHAR(255) COMMENT '自定义属性 1',
  `prop2` VARCHAR(255) COMMENT '自定义属性 2',
  `modified` DATETIME COMMENT 'ERP 最后修改时间',
  `created` DATETIME COMMENT 'ERP 创建时间',
  `is_placeholder` TINYINT NOT NULL DEFAULT 0 COMMENT '1 为占位行：单据用到了此编号，而 ERP 的列表中还没有读到',
  `last_seen_at` DATETIME(6) COMMENT '最近一次在 ERP 中读到本行的时间；占位行为 NULL',
  PRIMARY KEY (`warehouse_no`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 仓库';

CREATE TABLE IF NOT EXISTS `${prefix}code` (
  `field` VARCHAR(64) NOT NULL COMMENT '代码所属的字段；以 :bit 结尾的是位掩码中的一位',
  `code` VARCHAR(128) NOT NULL COMMENT 'ERP 的代码',
  `label_zh` VARCHAR(255) COMMENT '中文名称，可修改',
  `label_en` VARCHAR(255) COMMENT '英文名称，可修改',
  `own_code` VARCHAR(128) COMMENT '贵公司自己的编码，用于 field 为 shop_no 或 warehouse_no 的行',
  `shipped_zh` VARCHAR(255) COMMENT 'wdtsync 自带的中文名称；与 label_zh 不同即视为已被修改，升级时不覆盖',
  `shipped_en` VARCHAR(255) COMMENT 'wdtsync 自带的英文名称',
  `code_number` BIGINT AS (IF(`code` REGEXP '^-?[0-9]{1,18}$$', `code`, NULL)) STORED COMMENT '整数形式的 code，用于关联',
  PRIMARY KEY (`field`, `code`),
  KEY `by_code_number` (`field`, `code_number`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 代码字典';

CREATE TABLE IF NOT EXISTS `${prefix}sync_seen_code` (
  `field` VARCHAR(64) NOT NULL COMMENT '代码所属的字段',
  `code` BIGINT NOT NULL COMMENT '代码，或位掩码中的一位',
  PRIMARY KEY (`field`, `code`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COMMENT='wdtsync: 出现过的代码，据此列出字典中没有的';
