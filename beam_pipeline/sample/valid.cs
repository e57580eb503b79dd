Turista s červeným batohem čte tlustou knihu na zahradě, zatímco ostatní obědvají.
Babička studuje mapu, i když prší.
Náš soused píše dlouhý dopis před školou.
Tato cesta vede k hradu.
Unavený student píše dlouhý dopis, zatímco ostatní obědvají.
Učitelka studuje mapu v parku.
Od včerejška prší.
Učitelka zpívá veselou píseň pod vysokým stromem.
Můj bratr studuje mapu, i když prší.
Mladá žena čte tlustou knihu před školou, i když prší.
Učitelka poslouchá rádio na zahradě.
Nová kolegyně kreslí černého koně v parku, i když prší.
Můj bratr fotí západ slunce na dřevěné lavičce.
Turista s červeným batohem poslouchá rádio na zahradě, i když prší.
Náš soused čeká na kamaráda pod vysokým stromem.
Babička krmí holuby v parku.
Unavený student fotí západ slunce.
Náš soused hledá ztracené klíče u řeky.
Chlapec v modré čepici píše dlouhý dopis na dřevěné lavičce, protože autobus má zpoždění.
Malá holčička fotí západ slunce pod vysokým stromem.
Pošťák studuje mapu na zahradě.
Starý muž hledá ztracené klíče před školou.
Chlapec v modré čepici zpívá veselou píseň u řeky, i když prší.
Máte na dnešní noc volný pokoj?
Učitelka hledá ztracené klíče na nádraží.
Pošťák hledá ztracené klíče pod vysokým stromem.
Dobrou noc a hezky se vyspěte.
Starý muž čte tlustou knihu na zahradě, protože autobus má zpoždění.
Můj bratr čeká na kamaráda v parku.
Náš soused krmí holuby u řeky, protože autobus má zpoždění.
